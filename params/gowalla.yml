# A check on the harness: one published configuration, on the published split. EASE's matrix takes 3.3 GiB.
name: gowalla
title: Gowalla (first study)
publish_records: true
words: {user: user, users: users, item: place, items: places}

data:
  credit: Gowalla check-ins (Cho et al., 2011), as split for LightGCN (He et al., 2020).
  files: [train.txt, valid.txt]  # together, the published training set
  test: test.txt
  format: lines
  download:
    folder: gowalla
    sources:
      - url: https://raw.githubusercontent.com/geon0325/LightGCNpp/a394f79a7aceb8f485f6bcb549b4865fe83f1d49/data/gowalla/train.txt
        checksum: sha256:d47e01d060624f389956c0b2f89a1ed8c453ea158631cd2b5320c241f3e1a073
      - url: https://raw.githubusercontent.com/geon0325/LightGCNpp/a394f79a7aceb8f485f6bcb549b4865fe83f1d49/data/gowalla/valid.txt
        checksum: sha256:ddc22c1cd9a7d14fd5cd0c98b1473b614f4323038fef74ae0d28cc9c92a08ba2
      - url: https://raw.githubusercontent.com/geon0325/LightGCNpp/a394f79a7aceb8f485f6bcb549b4865fe83f1d49/data/gowalla/test.txt
        checksum: sha256:099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3

primary: {metric: ndcg, k: 20}

search:
  trials: 1
  models:
    ease: {regularization: 80}

reproduces:
  source: BARS (Zhu et al., 2022)
  model: ease
  scores: {recall: 0.1765, ndcg: 0.1467}
