"""Files, the machine, settings and errors. Nothing here knows what a study is."""
