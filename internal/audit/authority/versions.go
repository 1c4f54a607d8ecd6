package authority

import (
	"log/slog"

	"countersign/internal/authz"
	"countersign/internal/config"
)

// version is one logged version of the rules and roles.
type version struct {
	rules []config.Rule
	tools map[string]config.Tool
	roles *authz.Roles
	grant *Grant
}

type versions struct {
	byHash  map[string]*version
	inForce history[*version]
}

func (vs *versions) add(e event) error {
	v := vs.byHash[e.Subject]
	if v == nil {
		cfg, err := config.ReadPolicy(e.Data)
		if err != nil {
			return err
		}
		roles, err := authz.New(cfg, slog.New(slog.DiscardHandler)) // a role that it cannot use grants nothing
		if err != nil {
			return err
		}
		v = &version{cfg.Rules, cfg.Tools, roles, newGrant(e, KindVersion, "", e.Subject)}
		vs.byHash[e.Subject] = v
	}
	vs.inForce = vs.inForce.with(v, e)
	return nil
}
