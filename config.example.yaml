# Your own settings: copy to ~/.codejury/config.yaml, and uncomment what you need.
# Keys go in ~/.codejury/.env (see .env.example). docs/settings.md lists every setting.

language: en

review:
  failOn: CRITICAL # the mildest severity that blocks
  maxCost: 5 # dollars a review; a repository can only lower it

jury:
  minConfidence: 0.5
#  mode: pair # checks, single, pair, panel or debate
#  pair:
#    - {provider: anthropic}
#    - {provider: openai, timeout: 120}

# With no routing, the jury sits on whichever providers have keys.
#llm:
#  routing: # role: backend:model
#    review: groq:openai/gpt-oss-120b
#    dev: claude:opus
#  fallbacks: [office:qwen3-coder]
#  aliases: {opus: claude-opus-5-5}
#  backends:
#    office: {http: "https://llm.example.com/v1", apiKeyEnv: OFFICE_API_KEY}
#    script: [my-reviewer, --model, "{model}"] # any program; the prompt is on its stdin
#  params:
#    dev: {effort: high}

#reviewContext:
#  deploymentType: production
#  pathRules:
#    "src/auth/**": builtin:security

#tests:
#  timeout: 120
