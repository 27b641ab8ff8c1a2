# What `demo --keep` adds, so that every page has something to show.
models:
  judge: {provider: stand-ins, model: stand-in-judge, price: {input: 2, output: 8}}
tasks:
  reply:
    partitions: {train: 20, calibration: 30, decision: 50}
    judge:
      model: judge
      rubric: The reply is about the problem that the customer has now, and offers a next step.
gates:
  reply-small: {task: reply, candidate: small, reference: large, margin: 0.1, schedule: 5s}
abtests:
  reply-rollout: {task: reply, a: large, b: tiny, min_outcomes: 200, interval: 1s}
