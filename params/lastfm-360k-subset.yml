name: lastfm-360k-subset
title: Last.fm-360K subset
publish_records: true
caveat: >-
  None of our default settings was chosen on this data. Another split of it served to check that three searches are enough
  to keep a model from beating itself.
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  credit: >-
    The Last.fm-360K subset is who listens to which of about a thousand much-played artists, without counts or dates. It is a
    table of Taddy's Business Data Science, from the R package tidytaddy, which names no origin. We take it to be cut from
    Last.fm-360K (Celma, 2010), since for 59 of its first 131 listeners, one listener there has all their artists. Data from Last.fm, for
    non-commercial use.
  # Soundcheck reads no R file. Save the source below in this folder of the data cache, `pip install rdata`, and there run:
  #   import rdata
  #   rdata.read_rda("lastfm.rda")["lastfm"][["user", "artist"]].to_csv("pairs.csv.gz", index=False)
  files: pairs.csv.gz
  columns: {user: user, item: artist}
  download:
    folder: lastfm-360k-subset
    sources:
      - url: https://raw.githubusercontent.com/andrew-griffen/tidytaddy/86ad475730d22191bb6736a739a2b898770902dd/data/lastfm.rda
        checksum: sha256:4a0484850f526a7ba3c16faac823c7ff1588061f47f52747b443fdc41883d3ba

split: {by: random, seed: 2028}

primary: {metric: ndcg, k: 10}

# The plan that `init` writes: every model searches its default ranges.
search:
  searches: 3
  trials: 20
  models:
    popularity: {}
    itemknn: {}
    userknn: {}
    bm25: {}
    rp3beta: {}
    gfcf: {}
    als: {}
    bpr: {}
    multvae: {}
    ease: {}
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30]}
    ease: {regularization: [25, 50, 100, 200, 1000, 2500]}
