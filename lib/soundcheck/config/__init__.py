"""The parameter file, its search spaces, and the view that a chapter takes of a study."""
