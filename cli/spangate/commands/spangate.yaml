## Every key is optional. As it stands, this file collects calls and spends nothing.
## Lines that start with one # are settings: remove the # and its space to use them.
## `spangate plan --paid --cap 5 --write` adds the models and the gates that test them.

data_dir: spangate-data        # the SQLite store and the redaction key: back them up together

listen:
  otlp_grpc: 127.0.0.1:4317
  otlp_http: 127.0.0.1:4318
  web: 127.0.0.1:4320          # the pages, /metrics, /healthz, /readyz
  api: 127.0.0.1:4321          # gRPC, for `--server`

## Where cheaper models are tried. Without this, `plan` uses the provider that serves your calls.
## `api` is openai (or compatible), responses, azure, openrouter, anthropic, gemini, vertex or
## bedrock. Keys come from the environment or from .env.
# providers:
#   openai: {api: openai, api_key_env: OPENAI_API_KEY}

## A hard cap on all that Spangate spends, in UTC days and months.
# budget: {daily_usd: 5, monthly_usd: 50}

## E-mail addresses, phones, cards, credentials and more are always redacted. Add your own, in RE2.
# redaction:
#   rules:
#     - {name: order, pattern: 'ORD-\d{8}'}

## How long calls are kept.
# curation: {retention: 30d}

## A task is by default a service's name. Its text goes only to the providers that you allow.
# tasks:
#   support:
#     allowed_providers: [openai]
