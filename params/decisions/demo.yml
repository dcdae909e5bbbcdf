# The demo's decision. `soundcheck demo` records it as `soundcheck promote params/demo.yml --file` would.
reason: Each model's best configuration on search-test when the demo was written.
finalists:
  popularity: {}
  als: {regularization: 30, confidence: 1}
  bpr: {epochs: 100}  # its untuned run
  bm25: {neighbours: 200, b: 0.4}
  multvae: {hidden: 0, epochs: 20}
  ease: {regularization: 100, popularity: 0}
