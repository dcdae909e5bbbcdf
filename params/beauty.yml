# The baseline that knows the order, beside published neural models. The file has no dates, so `trending` cannot run.
name: beauty
title: Amazon Beauty
publish_records: true
caveat: >-
  As in the published runs, each reviewer's last product is the test, the one before it chooses the settings, and every product is
  ranked. Our finalists are then refitted with that second-last product; whether theirs were has not been checked. A prototype of
  the rules was scored on this test set, and their default ranges were chosen partly on this data.
words: {user: reviewer, users: reviewers, item: product, items: products}

data:
  credit: Amazon Beauty reviews (McAuley et al.), as prepared for S3-Rec (Zhou et al., 2020).
  files: Beauty.txt
  format: lines
  columns: {time: order}
  download:
    folder: ordered
    sources:
      - url: https://raw.githubusercontent.com/RUCAIBox/CIKM2020-S3Rec/2a81540ae18615d88ef88227b0c066e5b74781e5/data/Beauty.txt
        checksum: sha256:226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8

split: {by: last}

primary: {metric: ndcg, k: 10}

search:
  searches: 3
  trials: 20
  models:
    popularity: {}
    itemknn: {}  # which is blind to the order
    rules: {}

reproduces:
  - {rival: Popularity, source: S3-Rec's repository (Zhou et al. 2020), scores: {ndcg: 0.0068, hit: 0.0152}}
  - {rival: GRU4Rec, source: S3-Rec's repository (Zhou et al. 2020), scores: {ndcg: 0.0137, hit: 0.0283}}
  - {rival: SASRec, source: S3-Rec's repository (Zhou et al. 2020), scores: {ndcg: 0.0318, hit: 0.0605}}
  - {rival: BSARec, source: Its authors' logs (Shin et al. 2024), scores: {ndcg: 0.0611, hit: 0.1008}}
