"""What a study keeps: its log of typed events, the history that follows from it, its ranks, and its split."""
