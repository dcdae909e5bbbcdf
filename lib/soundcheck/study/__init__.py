"""A study's life: split, plan, search, seed check, promotion, unsealing and serving."""
