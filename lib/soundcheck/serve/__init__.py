"""Using the promoted EASE: from Python, from the command line and in the reader's browser."""
