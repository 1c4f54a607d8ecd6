version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, rowserrcheck, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # Closing what was only read, and printing to a terminal, have no one to tell of a failure.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*database/sql.Rows).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    depguard:
      rules:
        sql:
          files: ["!**/internal/store/**", "!**/internal/jobs/**", "!$test", "!**/internal/apptest/**", "!**/cmd/bench/**"]
          deny:
            - {pkg: github.com/jmoiron/sqlx, desc: all SQL is in store}
            - {pkg: database/sql, desc: all SQL is in store}
        river:
          files: ["!**/internal/jobs/**", "!$test"]
          deny:
            - {pkg: github.com/riverqueue/river/, desc: "only jobs knows River's driver, migrations and rows"}
        echo:
          files: ["!**/internal/app/**"]
          deny:
            - {pkg: github.com/labstack/echo, desc: only app serves through echo}
        slack-go:
          files: ["!**/internal/slack/**"]
          deny:
            - {pkg: github.com/slack-go, desc: only slack speaks to Slack}
        casbin:
          files: ["!**/internal/authz/**"]
          deny:
            - {pkg: github.com/casbin, desc: only authz asks Casbin}
        provider-sdks:
          files: ["!**/internal/llm/sdkcheck/**"]
          deny:
            - {pkg: github.com/openai, desc: the SDKs only check the adapters}
            - {pkg: github.com/anthropics, desc: the SDKs only check the adapters}
            - {pkg: google.golang.org/genai, desc: the SDKs only check the adapters}
        doors:
          files: ["**/internal/app/**", "**/internal/gateway/**", "**/internal/slackdoor/**", "**/web/templates/**", "!$test"]
          deny:
            - {pkg: countersign/internal/store, desc: "doors read through a use case, which authorizes"}
        use-cases:
          files: ["**/internal/agent/**", "**/internal/engine/**", "**/internal/conversation/**", "**/internal/inbox/**", "**/internal/account/**", "**/internal/audit/**", "**/internal/notify/**", "!$test"]
          deny:
            - {pkg: countersign/internal/app$, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/app/, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/gateway, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/httpdoor, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/slackdoor, desc: imports run from the doors inwards}
            - {pkg: countersign/web, desc: imports run from the doors inwards}
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - {pkg: countersign/internal/conversation, desc: the engine knows a conversation only by its interface}
            - {pkg: countersign/internal/agent, desc: the engine reaches the model loop only through a job}
            - {pkg: countersign/internal/llm, desc: the engine knows no model}
        foundations:
          files: ["**/internal/store/**", "**/internal/jobs/**", "**/internal/policy/**", "**/internal/authz/**", "**/internal/rules/**", "**/internal/expr/**", "**/internal/tools/**", "**/internal/live/**", "**/internal/llm/**", "**/internal/slack/**", "**/internal/money/**", "!$test"]
          deny:
            - {pkg: countersign/internal/app$, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/app/, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/gateway, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/httpdoor, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/slackdoor, desc: imports run from the doors inwards}
            - {pkg: countersign/internal/agent, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/engine, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/conversation, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/inbox, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/account, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/audit, desc: imports run from the use cases inwards}
            - {pkg: countersign/internal/notify, desc: imports run from the use cases inwards}
        leaves:
          files: ["**/internal/approval/**", "**/internal/config/**", "!$test"]
          list-mode: lax
          allow: [countersign/internal/approval]
          deny:
            - {pkg: countersign/, desc: "approval imports nothing of ours, and config only approval"}
  exclusions:
    generated: lax

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
