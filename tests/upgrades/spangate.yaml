# Made-up models and prices. No name under .invalid is looked up: the fake provider is the proxy.
forward: [{endpoint: "http://archive.invalid:4317"}]
providers:
  fake: {base_url: "http://provider.invalid/v1", concurrency: 1}
models:
  big: {provider: fake, model: big-1, price: {input: 10, output: 40}}
  small: {provider: fake, model: small-1, price: {input: 1, output: 4}, params: {max_tokens: 64}}
  wrong: {provider: fake, model: wrong-1, price: {input: 1, output: 4}}
  slow: {provider: fake, model: slow-1, price: {input: 1, output: 4}}
  once: {provider: fake, model: once-1, price: {input: 1, output: 4}}
  plain: {provider: fake, model: plain-1, price: {input: 1, output: 4}}
  greedy: {provider: fake, model: greedy-1, price: {input: 1, output: 4}}
  wise: {provider: fake, model: wise-1, price: {input: 2, output: 8}}
budget: {daily_usd: 50, monthly_usd: 100, total_usd: 200}
tasks:
  support: {assertions: [{type: matches_expected}]}
  receipts: {keep_media: true}
  reply: {judge: {model: wise}}
gates:
  passed: {task: support, candidate: small, reference: big, margin: 0.5, watch_pairs_per_run: 2}
  failed: {task: support, candidate: wrong, reference: big, margin: 0.2}
  judged: {task: reply, candidate: small, reference: big, margin: 0.5, decided_by: judge}
  reviewed: {task: essay, candidate: small, reference: big, margin: 0.5}
  pending: {task: support, candidate: slow, reference: big, margin: 0.5}
