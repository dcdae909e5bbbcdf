# The demo's decision. `soundcheck demo` records it as `soundcheck promote params/demo.yml --file` would.
reason: Each grid's best configuration on search-test when the demo was written, and each other search's leader.
finalists:
  popularity: {}
  itemknn: {neighbours: 200, asymmetry: 0.3}
  userknn: {neighbours: 100, locality: 0}
  bm25: {neighbours: 200, b: 0.4}
  rp3beta: {alpha: 0.5, beta: 0.2}
  gfcf: {rank: 8, weight: 1}
  als: {}  # no settings: each search's leader
  bpr: {learning_rate: 0.01, regularization: 0.003}
  multvae: {hidden: 100, beta: 1}
  ease: {}
