"""From a study's `data:` settings to its pairs in memory: find the files, read, merge and filter them."""
