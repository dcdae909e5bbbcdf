name: lastfm-tags-searches
title: Last.fm-2k tags
publish_records: true
caveat: >-
  The holdout is the very one that an earlier study opened, and popularity weighted by recency was tried on it too.
words: {user: tagger, users: taggers, item: artist, items: artists}

data:
  credit: >-
    Last.fm-2k tags is who tagged which artist, and not who played it, mostly dated only by the month. It is from HetRec 2011
    (Cantador, Brusilovsky and Kuflik, 2011). Data from Last.fm, for non-commercial use.
  files: user_taggedartists.dat
  names: artists.dat
  # A pair counts once for each of its tags.
  columns: {user: userID, item: artistID, count: false, time: [year, month, day]}
  download:
    folder: lastfm-2k
    sources:
      - url: https://files.grouplens.org/datasets/hetrec2011/hetrec2011-lastfm-2k.zip
        checksum: sha256:6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c
        members:
          user_taggedartists.dat: sha256:d31fe938fcfeed6f0059f37a36b156f63674d073fc2553e5cc9dc1595e365bc7
          artists.dat: sha256:c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648

split: {by: timeline, search_test: 0.16, holdout: 0.2}

primary: {metric: ndcg, k: 10}

# The plan that `init` writes: every model searches its default ranges.
search:
  searches: 3
  trials: 20
  models:
    popularity: {}
    trending: {}
    rules: {}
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
