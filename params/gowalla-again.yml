# A check on the harness and three models: published settings, on the published split. gowalla.yml has exact EASE.
# The log is wrong to name amazon-cds as much the same data: the two share only the file name train.txt.
name: gowalla-again
title: Gowalla
repeats: gowalla
publish_records: true
caveat: >-
  The published settings were chosen on the test file, so these figures check the code and do not rank the models.
  Sparse EASE is set against the figures of the exact form, and its number of neighbours was checked on this split.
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
    ease: {regularization: 80, form: sparse}
    rp3beta: {neighbours: 777, alpha: 0.56636, beta: 0.0010854, normalise: true}
    gfcf: {rank: 256, weight: 0.3}

reproduces:
  - {model: ease, source: "BARS (Zhu et al., 2022)", scores: {recall: 0.1765, ndcg: 0.1467}}
  - {model: rp3beta, source: Anelli et al. (2023), scores: {recall: 0.1829, ndcg: 0.1520}}
  - {model: gfcf, source: "BARS (Zhu et al., 2022)", scores: {recall: 0.1849, ndcg: 0.1518}}
