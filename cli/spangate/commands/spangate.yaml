## Every key is optional. As it stands, this file collects calls and spends nothing.
## Lines that start with one # are settings: remove the # and its space to use them.

data_dir: spangate-data        # the SQLite store and the redaction key: back them up together

listen:
  otlp_grpc: 127.0.0.1:4317
  otlp_http: 127.0.0.1:4318
  web: 127.0.0.1:4320          # the pages, /metrics, /healthz, /readyz
  api: 127.0.0.1:4321          # gRPC, for `--server`

curation:
  settle: 10s                  # wait for the rest of a call
  conversation_idle: 10m       # before a gate may draw from a conversation
  retention: 30d               # older calls are removed
  max_cases_per_task: 100000   # beyond it, a fair sample is kept
  partitions: {train: 40, validation: 15, calibration: 15, decision: 30}

## E-mail addresses, phones, cards, credentials and more are always redacted. Add your own, in RE2.
# redaction:
#   rules:
#     - {name: order, pattern: 'ORD-\d{8}'}

## `api` is openai (or compatible), responses, azure, openrouter or anthropic.
## Keys come from the environment or from .env.
# providers:
#   openai: {api: openai, base_url: "https://api.openai.com/v1", api_key_env: OPENAI_API_KEY}
#   local: {api: openai, base_url: "http://127.0.0.1:8080/v1", concurrency: 4}

# models:
#   big: {provider: openai, model: gpt-6.1-terra, params: {reasoning_effort: none}}
#   small:
#     provider: local
#     model: qwen3-8b
#     price: {input: 0.10, output: 0.40}   # USD per million tokens; known models need none
#     params: {max_tokens: 256}

## A hard cap, in UTC days and months. Without one, nothing is paid for.
# budget: {daily_usd: 5, monthly_usd: 50}

## A task is a kind of call that is judged together. By default it is the service's name.
# tasks:
#   support:
#     match: {service.name: support-bot}
#     response_format: {type: json_object}  # what the application asks for; telemetry drops it
#     assertions:
#       - {type: valid_json}
#       - {type: matches_expected}
#   chat:
#     judge: {model: big, rubric: correctness}  # for prose; see `spangate judge --help`

## Can `small` replace `big`, scoring at most 0.05 lower? Decide the rule before the first run:
## changing it afterwards starts a stricter test.
# gates:
#   support-small:
#     task: support
#     candidate: small
#     reference: big
#     margin: 0.05
#     schedule: 1h                         # an interval, or cron in UTC
#     pairs_per_run: 200
#     reason: cost review
