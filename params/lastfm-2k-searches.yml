name: lastfm-2k-searches
title: Last.fm-2k
publish_records: true
caveat: >-
  The default ranges and starting points of the searches were chosen on other splits of this data, which share pairs with the holdout.
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  credit: >-
    Last.fm-2k is each listener's most played artists, with play counts, from HetRec 2011 (Cantador, Brusilovsky and Kuflik,
    2011). Data from Last.fm, for non-commercial use.
  files: user_artists.dat
  names: artists.dat
  columns: {user: userID, item: artistID, count: weight}
  download:
    folder: lastfm-2k
    sources:
      - url: https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip
        checksum: sha256:6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c
        members:
          user_artists.dat: sha256:001400dc3c7d2667fca6e4ea6dc6acc31a9dd28ad5cd0f74cea988c019934d3b
          artists.dat: sha256:c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648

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
