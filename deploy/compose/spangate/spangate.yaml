# Reloaded when it changes. docs/configuration.md has every key.

# Inside the container. Compose publishes these on the host's loopback only.
listen:
  otlp_grpc: 0.0.0.0:4317
  otlp_http: 0.0.0.0:4318
  web: 0.0.0.0:4320

# To declare a gate, uncomment these, and name a task that `spangate status` shows.
# providers:
#   openai: {api_key_env: OPENAI_API_KEY}
# models:
#   big: {provider: openai, model: gpt-6.1-terra, params: {reasoning_effort: none}}
#   small: {provider: openai, model: gpt-6-luna, params: {reasoning_effort: none}}
# budget: {daily_usd: 5}
# gates:
#   support-small: {task: support, candidate: small, reference: big}
