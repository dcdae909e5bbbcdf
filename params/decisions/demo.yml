# The demo's decision. `soundcheck demo` records it as `soundcheck promote params/demo.yml --file` would.
reason: Each model's best configuration on search-test when the demo was written.
finalists:
  popularity: {}
  itemknn: {neighbours: 200, asymmetry: 0.3}
  userknn: {neighbours: 100, locality: 0}
  bm25: {neighbours: 200, b: 0.4}
  rp3beta: {alpha: 0.5, beta: 0.2}
  gfcf: {rank: 8, weight: 1}
  als: {regularization: 30, confidence: 1}
  bpr: {learning_rate: 0.01, regularization: 0.003}
  multvae: {hidden: 100, beta: 1}
  ease: {regularization: 100, dropout: 0.3}
