name: amazon-cds-searches
title: Amazon CDs
publish_records: true
caveat: >-
  The default ranges and starting points of the searches were chosen on other splits of this data, which share pairs with the holdout.
words: {user: reviewer, users: reviewers, item: album, items: albums}

data:
  credit: >-
    Amazon CDs is who reviewed which album among Amazon's CDs and Vinyl (McAuley et al.), as prepared for UltraGCN (Mao et
    al., 2021), and cut to its dense core.
  # The two published files are merged, cut to their core, and split again.
  files: [train.txt, test.txt]
  format: lines
  filters:
    - {min_users_per_item: 15, min_items_per_user: 10, repeat: true}
  download:
    folder: amazon-cds
    sources:
      - url: https://raw.githubusercontent.com/xue-pai/UltraGCN/b220010d62af08bd895963a3d71c7c8e55ee1f56/data/amazoncds/train.txt
        checksum: sha256:dffb4e0cb45813f752ebe4c201a6c35aeb2755289b39b89bc1c148df8afcbd0c
      - url: https://raw.githubusercontent.com/xue-pai/UltraGCN/b220010d62af08bd895963a3d71c7c8e55ee1f56/data/amazoncds/test.txt
        checksum: sha256:5ad687ad2d00d7b3da4b366736aa606a63b3df5a53502ffc860f40990d7d6c36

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
