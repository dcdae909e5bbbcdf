# The embedded study. Its listeners are generated, so it runs anywhere and its truth is known.
name: demo
title: Demo
words: {user: listener, users: listeners, item: artist, items: artists}

data:
  generated: {users: 900, items: 600, pairs: 24000, tastes: 6, seed: 0}

split: {by: random, seed: 0}

primary: {metric: ndcg, k: 10}

# Lists are crossed, so every tunable model has a grid of six.
search:
  trials: 6
  models:
    popularity: {}
    als: {factors: 32, regularization: [10, 30, 60], confidence: [0.5, 1]}
    bpr: {factors: 64, learning_rate: 0.01, regularization: [0.01, 0.03], epochs: [60, 120, 240]}
    bm25: {neighbours: [20, 60, 200], k1: 5, b: [0, 0.4], counts: log}
    multvae: {hidden: [0, 100], latent: 32, beta: 0.5, learning_rate: 0.005, batch: 100, epochs: [10, 20, 30]}
    ease: {regularization: [30, 100, 300], dropout: 0.3, popularity: [0, 0.2]}
  sweeps:
    als: {factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30]}
