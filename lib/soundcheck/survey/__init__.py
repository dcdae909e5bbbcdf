"""A first look at a file, for `inspect`, `init` and `compare`. A study never needs it: it is told every role."""
