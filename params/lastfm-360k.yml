# The core of Last.fm-360K: about 39,500 listeners × 11,600 artists. The download is 569 MB.
name: lastfm-360k
title: Last.fm-360K
publish_records: true
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  credit: Last.fm-360K (Celma, 2010). Data from Last.fm, for non-commercial use.
  files: lastfm-dataset-360K/usersha1-artmbid-artname-plays.tsv
  separator: tab
  quoted: false
  header: false
  columns: {user: 1, item: 2, name: 3, count: 4}
  skip_invalid: true
  filters:
    - {min_users_per_item: 100}
    - {min_items_per_user: 20, sample_users: 40000, seed: 0}
    - {min_users_per_item: 20, min_items_per_user: 20}
  download:
    folder: lastfm-360k
    sources:
      - url: https://zenodo.org/records/6090214/files/lastfm-dataset-360K.tar.gz
        checksum: md5:635e6ed3fc873aa4ba33aba0ebce02b1
        members:
          lastfm-dataset-360K/usersha1-artmbid-artname-plays.tsv: md5:be672526eb7c69495c27ad27803148f1

split: {by: random, seed: 0}

primary: {metric: ndcg, k: 10}

search:
  trials: 24
  models:
    popularity: {}
    als:
      factors: {low: 32, high: 512, log: true}
      regularization: {low: 5, high: 500, log: true}
      confidence: {low: 0.3, high: 8, log: true}
    bpr:
      factors: {low: 64, high: 512, log: true}
      learning_rate: {low: 0.02, high: 0.1, log: true}
      regularization: {low: 0.001, high: 0.02, log: true}
      epochs: [50, 100, 200]
    bm25:
      neighbours: {low: 30, high: 1000, log: true}
      k1: {low: 0.1, high: 20, log: true}
      b: {low: 0, high: 1}
      counts: {choose: [log, binary]}
    multvae:
      hidden: {choose: [0, 600]}
      beta: {low: 0.05, high: 1, log: true}
      dropout: {low: 0.3, high: 0.7}
      learning_rate: {low: 0.0005, high: 0.003, log: true}
      epochs: [10, 20, 40]
    ease:
      regularization: {low: 10, high: 1000, log: true}
      dropout: {low: 0, high: 0.7}
      relaxation: {low: 0, high: 0.7}
      activity: {low: 0, high: 0.4}
      popularity: [0, 0.1, 0.2]
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30, 100]}
