package server

import (
	"countersign/internal/app"
	"countersign/internal/app/api"
	"countersign/internal/gateway"
)

// doors returns the pages, with the JSON API and the MCP gateway beside them.
func (s *Server) doors(opts Options) (*app.App, error) {
	return app.New(app.Deps{
		Config: s.Config, Engine: s.Engine, Accounts: s.Accounts, Audit: s.Audit, Policy: s.Policy, Tools: s.Tools,
		Hub: s.DB.Hub, Log: s.log, Ready: s.DB.Ping, Demo: opts.Demo,
		API:     api.New(api.Deps{Config: s.Config, Engine: s.Engine, Accounts: s.Accounts, Audit: s.Audit, Log: s.log}),
		Gateway: &gateway.Gateway{Config: s.Config, Engine: s.Engine, Accounts: s.Accounts, Tools: s.Tools, Log: s.log, Version: opts.Version},
	})
}
