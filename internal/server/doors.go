package server

import (
	"countersign/internal/app"
	"countersign/internal/app/api"
	"countersign/internal/gateway"
)

// doors returns the pages, with the JSON API and the MCP gateway beside them.
func (s *Server) doors(opts Options) (*app.App, error) {
	return app.New(app.Deps{
		Policy: s.Policy, Inbox: s.Inbox, Engine: s.Engine, Conversations: s.Conversations, Accounts: s.Accounts, Audit: s.Audit,
		Hub: s.DB.Hub, Log: s.log, Ready: s.health.Ready, Demo: opts.Demo,
		API: api.New(api.Deps{
			Policy: s.Policy, Inbox: s.Inbox, Engine: s.Engine, Conversations: s.Conversations, Accounts: s.Accounts, Audit: s.Audit, Log: s.log,
		}),
		Gateway: &gateway.Gateway{Policy: s.Policy, Inbox: s.Inbox, Engine: s.Engine, Accounts: s.Accounts, Log: s.log, Version: opts.Version},
	})
}
