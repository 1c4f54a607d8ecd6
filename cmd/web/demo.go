package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/llm/providers"
)

const modelKeyVariable = "COUNTERSIGN_MODEL_KEY"

type demoCommand struct {
	SiteListen string  `help:"The address of the sample shop's own site. By default a free port on loopback." placeholder:"ADDR"`
	Model      string  `help:"Use this real model instead of the script. Its API key is read from COUNTERSIGN_MODEL_KEY." placeholder:"NAME"`
	Provider   *string `help:"The model's provider: openai-compatible (the default), openai, anthropic or gemini." enum:"openai-compatible,openai,anthropic,gemini" placeholder:"KIND"`
	ModelURL   string  `help:"The provider's base URL, such as http://127.0.0.1:11434/v1 for Ollama." placeholder:"URL"`
}

// Validate is called by kong.
func (c *demoCommand) Validate() error {
	base, err := url.Parse(c.ModelURL)
	switch {
	case c.Model == "" && (c.Provider != nil || c.ModelURL != ""):
		return errors.New("name the model with --model")
	case c.Model != "" && c.Provider == nil && c.ModelURL == "":
		return errors.New("say where the model is, with --provider or --model-url")
	case c.ModelURL != "" && (err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https"):
		return errors.New("--model-url must start with http:// or https:// and name a host")
	}
	return nil
}

func (c *demoCommand) Run(ctx context.Context, in *invocation) error {
	listener, err := listen("--listen", in.Listen)
	if err != nil {
		return err
	}
	if addr, ok := listener.Addr().(*net.TCPAddr); ok && !addr.IP.IsLoopback() {
		in.log.Warn("anyone who can reach this address can sign in to the demo", "listen", in.Listen)
	}
	model := demo.Model{Kind: config.OpenAICompatible, Name: c.Model, BaseURL: c.ModelURL, APIKey: os.Getenv(modelKeyVariable)}
	if c.Provider != nil {
		model.Kind = config.ProviderKind(*c.Provider)
	}
	d, err := demo.Start(ctx, demo.Options{SiteAddr: c.SiteListen, Model: model, NewModel: providers.New, Log: in.log, Version: programVersion()}, listener)
	if err != nil {
		return err
	}
	fmt.Fprintf(in.stdout, demoWelcome, d.URL, demo.GatewayAgent, d.Token, d.Dir, d.SiteURL)
	// The demo has no file to read again. A hangup means that its terminal is gone, so it cleans up.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	return errors.Join(in.untilStopped(ctx, d.Server, nil), d.Stop())
}

const demoWelcome = `The Countersign demo is at %[1]s

  1. Sign in as the sample customer, and say: Refund 5000 on order 1001
  2. As the sample manager, open it in the inbox, change 5000 to 1800 and approve.
  3. See what the customer was told, then export the log as the sample auditor.

The shop's own site, with the same chat for customers who have no account, is at %[5]s

For teams, cover and standing approvals, say: Refund 2100 on order 1001

  1. The sample US manager sees it only after the sample EU manager lends their role (account page, Away).
  2. As the EU manager, open it and press Ask. The customer answers in the chat, on its card.
  3. Open "and the same for this order" and approve there. The next such refund runs at once.
  4. Say: Deliver order 1004 to 9 Example Road. After 30 seconds the sample duty lead gets it too.

To put your own agent behind the gate, as the sample customer, give its MCP client:

  URL     %[1]s/mcp/%[2]s
  Header  Authorization: Bearer %[3]s

Or propose a call yourself:

  curl %[1]s/api/v1/calls -H 'Authorization: Bearer %[3]s' \
    --json '{"agent": "%[2]s", "tool": "issue_refund", "arguments": {"order": "1003", "amount": 2500}}'

The demo uses no --config, --data or --database. Its own data is in %[4]s
until you stop it with Ctrl-C.
`
