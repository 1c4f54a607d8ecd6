// Package storefront is the sample shop's own site. It adds the chat as any
// company would: one request from its backend, and one script tag in its page.
package storefront

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"log/slog"
	"net/http"

	"countersign/internal/approval"
	"countersign/internal/demo/shop"
	"countersign/internal/money"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Funcs(template.FuncMap{"euros": euros}).Parse(pageText))

func euros(n json.Number) string { return money.Unit{Currency: "EUR"}.Format(approval.Amount(n)) }

// Site is the account page of one customer, who is always signed in.
type Site struct {
	Shop     *shop.Shop
	Customer string
	Server   string // Countersign's URL
	Token    string // the site's own, which never leaves its backend
	Log      *slog.Logger
}

// Handler serves the site.
func (s Site) Handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", s.logged(s.orders))
	routes.Handle("POST /chat-token", s.logged(s.chatToken))
	return routes
}

func (s Site) logged(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := handle(w, r); err != nil && r.Context().Err() == nil {
			s.Log.Warn("the sample shop's site failed", "route", r.Pattern, "error", err)
			http.Error(w, "The shop could not answer.", http.StatusBadGateway)
		}
	}
}

func (s Site) orders(w http.ResponseWriter, r *http.Request) error {
	return page.Execute(w, struct {
		Server, Customer string
		Orders           []shop.Order
		Inline           bool
	}{s.Server, s.Customer, s.Shop.OrdersOf(s.Customer), r.URL.Query().Has("help")})
}

// chatToken starts a chat session for whoever is signed in, and passes the answer on as it is.
func (s Site) chatToken(w http.ResponseWriter, r *http.Request) error {
	body, err := json.Marshal(struct {
		Agent      string            `json:"agent"`
		OnBehalfOf string            `json:"on_behalf_of"`
		Profile    map[string]string `json:"profile"`
	}{"support", s.Customer, map[string]string{"name": "Sample customer", "plan": "Wholesale"}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, s.Server+"/api/v1/chat-sessions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("start a chat session: %w", err)
	}
	defer answer.Body.Close()
	w.Header().Set("Content-Type", answer.Header.Get("Content-Type"))
	w.WriteHeader(answer.StatusCode)
	_, err = io.Copy(w, answer.Body)
	return err
}
