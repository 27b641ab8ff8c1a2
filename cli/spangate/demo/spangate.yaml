# The demo's config. The models are stand-ins, so their made-up prices must be stated.
listen: {otlp_grpc: "127.0.0.1:0", otlp_http: "127.0.0.1:0", web: "127.0.0.1:0", api: "127.0.0.1:0"}
curation: {settle: 500ms, conversation_idle: 1s}
providers:
  stand-ins: {api: openai, base_url: "$BASE_URL"}
models:
  large: {provider: stand-ins, model: stand-in-large, price: {input: 10, output: 40}}
  small: {provider: stand-ins, model: stand-in-small, price: {input: 1, output: 4}}
  tiny: {provider: stand-ins, model: stand-in-tiny, price: {input: 0.1, output: 0.4}}
budget: {daily_usd: 50}
