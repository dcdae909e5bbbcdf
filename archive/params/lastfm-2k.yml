name: lastfm-2k
title: Last.fm-2k (first study)
publish_records: true
caveat: >-
  The method and the search ranges were developed on other splits of the same data, and those share pairs with the
  holdout. So although it was scored only once, it is not wholly independent of them.
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  credit: >-
    HetRec 2011 Last.fm (Cantador, Brusilovsky and Kuflik, 2011). Data from Last.fm, for non-commercial use.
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

split: {by: random, seed: 0}

primary: {metric: ndcg, k: 10}

search:
  trials: 36
  models:
    popularity: {}
    als:
      factors: {low: 32, high: 512, log: true}
      regularization: {low: 10, high: 200, log: true}
      confidence: {low: 0.5, high: 8, log: true}
    bpr:
      factors: {low: 64, high: 512, log: true}
      learning_rate: {low: 0.015, high: 0.15, log: true}
      regularization: {low: 0.001, high: 0.02, log: true}
      epochs: [100, 300, 900]
    bm25:
      neighbours: {low: 30, high: 2000, log: true}
      k1: {low: 0.1, high: 10, log: true}
      b: {low: 0, high: 1}
      counts: {choose: [raw, log]}
    multvae:
      hidden: {choose: [0, 600]}
      beta: {low: 0.1, high: 1.5, log: true}
      dropout: {low: 0.3, high: 0.8}
      learning_rate: {low: 0.001, high: 0.006, log: true}
      batch: 250
      epochs: [20, 40, 80]
    ease:
      regularization: {low: 5, high: 500, log: true}
      dropout: {low: 0, high: 0.8}
      relaxation: {low: 0, high: 0.7}
      popularity: {low: 0, high: 0.5}
      activity: {low: 0, high: 0.4}
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 10, 30, 60]}
