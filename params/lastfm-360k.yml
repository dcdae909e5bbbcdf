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

# The plan that `init` writes: every model searches its default ranges.
search:
  trials: 30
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
