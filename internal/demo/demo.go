// Package demo serves a sample shop behind the gate. Everything in it is
// ordinary: a configuration, tools and a model over HTTP, and a history that
// went through the engine.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/demo/script"
	"countersign/internal/demo/shop"
	"countersign/internal/demo/storefront"
	"countersign/internal/llm"
	"countersign/internal/server"
)

//go:embed demo.yaml
var configuration []byte

// GatewayAgent is the agent that an MCP client connects to.
const GatewayAgent = "assistant"

// wordPace is slow enough to see the words arrive.
const wordPace = 25 * time.Millisecond

// Options say how to run the demo.
type Options struct {
	SiteAddr string // where the shop's own site listens; by default a free port on loopback
	Model    Model  // the script, if it has no name
	NewModel func(config.Provider) (llm.Model, error)
	Log      *slog.Logger
	Version  string
}

// Model is a model and where to reach it.
type Model struct {
	Kind    config.ProviderKind
	Name    string
	BaseURL string
	APIKey  string
}

// Demo is a running demo.
type Demo struct {
	*server.Server
	Shop    *shop.Shop
	SiteURL string // the shop's own site, with the chat in it
	Dir     string // holds its data until Stop
	Token   string // the sample customer's, with the scope use

	shopURL, shopKey string
	stops            []func() error
}

// Start makes the history, then serves on the listener until Stop.
func Start(ctx context.Context, opts Options, listener net.Listener) (*Demo, error) {
	d := &Demo{shopKey: rand.Text()}
	d.Shop = shop.New(d.shopKey)
	if err := d.start(ctx, opts, listener); err != nil {
		_ = listener.Close() // the server may have closed it already
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, opts Options, listener net.Listener) (err error) {
	if d.Dir, err = os.MkdirTemp("", "countersign-demo-"); err != nil {
		return fmt.Errorf("make a folder for the demo's data: %w", err)
	}
	d.stops = append(d.stops, func() error { return os.RemoveAll(d.Dir) })
	if d.shopURL, err = d.serve(d.Shop); err != nil {
		return err
	}
	model := opts.Model
	if model.Name == "" {
		if model, err = d.serveScript(wordPace); err != nil {
			return err
		}
	}
	site, err := net.Listen("tcp", cmp.Or(opts.SiteAddr, anyLoopback))
	if err != nil {
		return fmt.Errorf("listen for the shop's own site: %w", err)
	}
	defer func() {
		if err != nil {
			_ = site.Close() // nothing serves it yet
		}
	}()
	// Under another name than the server's, so that the browser takes the chat for a third party's.
	d.SiteURL = strings.Replace(server.URLOf(site), "127.0.0.1", "localhost", 1)
	cfg, err := d.configure(model)
	if err != nil {
		return err
	}
	if err := d.makeHistory(ctx, opts); err != nil {
		return fmt.Errorf("make the demo's history: %w", err)
	}
	d.Server, err = server.Start(ctx, server.Options{
		Config: cfg, DataDir: d.Dir, Log: opts.Log, NewModel: opts.NewModel, Demo: pages(opts.Model, d.SiteURL), Version: opts.Version,
	}, listener)
	if err != nil {
		return err
	}
	d.stops = append(d.stops, d.Server.Stop)
	if d.Token, err = d.Accounts.CreateToken(ctx, account.CommandLine(), account.NewToken{Email: shop.Customer(1), Name: "Demo"}); err != nil {
		return err
	}
	return d.serveSite(ctx, site, opts.Log)
}

// serveSite gives the site a token with decide, so that its customers can confirm their own requests.
func (d *Demo) serveSite(ctx context.Context, listener net.Listener, log *slog.Logger) error {
	token, err := d.Accounts.CreateToken(ctx, account.CommandLine(), account.NewToken{
		Email: shopSite, Name: "Shop site", Scopes: []approval.Scope{approval.ScopeUse, approval.ScopeDecide},
	})
	if err == nil {
		d.serveOn(listener, storefront.Site{Shop: d.Shop, Customer: shop.Customer(1), Server: d.URL, Token: token, Log: log}.Handler())
	}
	return err
}

// Stop ends the servers and deletes the data.
func (d *Demo) Stop() error {
	var errs []error
	for _, stop := range slices.Backward(d.stops) {
		errs = append(errs, stop())
	}
	d.stops = nil
	return errors.Join(errs...)
}

// configure reads the configuration with the demo's own variables, never the process's.
func (d *Demo) configure(m Model) (*config.Config, error) {
	variables := map[string]string{
		"SHOP_URL": d.shopURL, "SHOP_KEY": d.shopKey,
		"SITE_URL": d.SiteURL, "SITE_URL_BY_ADDRESS": strings.Replace(d.SiteURL, "localhost", "127.0.0.1", 1),
		"MODEL_KIND": string(m.Kind), "MODEL": m.Name, "MODEL_URL": m.BaseURL, "MODEL_KEY": m.APIKey,
	}
	return config.Parse(configuration, func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	})
}

func (d *Demo) serveScript(pace time.Duration) (Model, error) {
	url, err := d.serve(script.Model{Pace: pace, IsOrder: func(number string) bool {
		_, ok := d.Shop.Order(number)
		return ok
	}})
	return Model{Kind: config.OpenAICompatible, Name: "scripted", BaseURL: url}, err
}

// serve serves a handler on loopback until Stop.
func (d *Demo) serve(handler http.Handler) (url string, err error) {
	listener, err := loopback()
	if err != nil {
		return "", err
	}
	d.serveOn(listener, handler)
	return server.URLOf(listener), nil
}

func (d *Demo) serveOn(listener net.Listener, handler http.Handler) {
	s := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(listener) }()
	d.stops = append(d.stops, func() error {
		closeErr := s.Close()
		if err := <-ended; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return closeErr
	})
}

const anyLoopback = "127.0.0.1:0"

func loopback() (net.Listener, error) { return net.Listen("tcp", anyLoopback) }
