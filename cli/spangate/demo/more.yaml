# What `demo --keep` adds, so that every page has something to show.
models:
  judge: {provider: stand-ins, model: stand-in-judge, price: {input: 2, output: 8}}
tasks:
  trial:
    partitions: {train: 20, calibration: 30, decision: 50}
    judge:
      model: judge
      rubric: The reply is about the problem that the customer has now, and offers a next step.
gates:
  route-on-tiny: {task: "$ROUTING", candidate: tiny, reference: large, decided_by: assertions}
abtests:
  reply-rollout: {task: trial, a: large, b: tiny, min_outcomes: 200, interval: 1s}
