# The embedded study. Its listeners are generated, so it runs anywhere and its truth is known.
name: demo
title: Demo
publish_records: true
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  generated: {users: 900, items: 600, pairs: 24000, tastes: 6, seed: 0}

split: {by: random, seed: 0}

primary: {metric: ndcg, k: 10}

# Lists are crossed into a grid of six, which is searched once. ALS and EASE have ranges, and so three searches of six.
# The harness decides when BPR and Mult-VAE stop.
search:
  trials: 6
  models:
    popularity: {}
    itemknn: {neighbours: [20, 60, 200], idf: 2, asymmetry: [0, 0.3], plays: 1}
    userknn: {neighbours: [30, 100, 300], locality: [0, 1], plays: 1}
    bm25: {neighbours: [20, 60, 200], k1: 5, b: [0, 0.4], counts: log}
    rp3beta: {neighbours: 200, alpha: [0.5, 1], beta: [0, 0.2, 0.4], normalise: true}
    gfcf: {rank: [8, 32, 128], weight: [0.1, 1]}
    als: {factors: 32, regularization: {low: 5, high: 100, log: true}, confidence: {low: 0.2, high: 3, log: true}}
    bpr: {factors: 64, learning_rate: [0.01, 0.03], regularization: [0.003, 0.01, 0.03]}
    multvae: {hidden: [0, 100], latent: 32, beta: [0.2, 0.5, 1], learning_rate: 0.002, batch: 64, negatives: 256}
    ease: {regularization: {low: 10, high: 1000, log: true}, dropout: {low: 0, high: 0.6}}
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30]}
