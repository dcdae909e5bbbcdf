name: amazon-cds
title: Amazon CDs (first study)
publish_records: true
caveat: >-
  The method and the search ranges were developed on other splits of the same data, and those share pairs with the
  holdout. So although it was scored only once, it is not wholly independent of them.
words: {user: reviewer, users: reviewers, item: album, items: albums}

data:
  credit: Amazon CDs and Vinyl reviews (McAuley et al.), as prepared for UltraGCN (Mao et al., 2021).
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

split: {by: random, seed: 0}

primary: {metric: ndcg, k: 10}

search:
  trials: 12
  models:
    popularity: {}
    als:
      factors: {low: 128, high: 768, log: true}
      regularization: {low: 10, high: 150, log: true}
      confidence: {low: 12, high: 100, log: true}  # every count is 1, so this alone sets a pair's weight
    bpr:
      factors: {low: 192, high: 640, log: true}
      learning_rate: {low: 0.025, high: 0.1, log: true}
      regularization: {low: 0.003, high: 0.015, log: true}
      epochs: [200, 600]
    bm25:
      neighbours: {low: 30, high: 1000, log: true}
      k1: {low: 0.5, high: 20, log: true}
      b: {low: 0, high: 1}
    multvae:
      hidden: {choose: [0, 600]}
      latent: {low: 150, high: 500, log: true}
      beta: {low: 0.05, high: 0.8, log: true}
      dropout: {low: 0.3, high: 0.7}
      learning_rate: {low: 0.001, high: 0.003, log: true}
      epochs: [25, 50]
    ease:
      regularization: {low: 5, high: 200, log: true}
      dropout: {low: 0, high: 0.8}
      relaxation: {low: 0, high: 0.7}
      popularity: {low: 0, high: 0.5}
      activity: {low: 0, high: 0.4}
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30], confidence: 20}
