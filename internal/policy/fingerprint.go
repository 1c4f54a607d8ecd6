package policy

import (
	"maps"
	"slices"
	"strconv"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// fingerprint adds to the version what decides whether a call is valid, what it sends, whether a run can be worked, and who is told.
func fingerprint(cfg *config.Config, version string) string {
	parts := append([]string{version}, slices.Sorted(maps.Keys(cfg.MCPServers))...)
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		parts = append(parts, name, approval.Canonical(cfg.Tools[name].Parameters))
		if http := cfg.Tools[name].HTTP; http != nil {
			parts = append(parts, http.Digest, strconv.FormatBool(http.Outcome.Poll != nil))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		agent := cfg.Agents[name]
		parts = append(parts, name, agent.ToolChoice.Mode, agent.ToolChoice.Tool)
		for _, model := range agent.Models {
			parts = append(parts, model.String())
		}
	}
	parts = append(parts, strconv.FormatBool(cfg.Notify.Email != nil), strconv.FormatBool(cfg.Notify.Slack != nil))
	if cfg.Notify.SlackApp() != nil {
		parts = append(parts, "slack app")
	}
	if slack := cfg.Notify.Slack; slack != nil && len(slack.TeamURLs) > 0 {
		parts = append(parts, slack.WebhookURL)
		for _, team := range slices.Sorted(maps.Keys(slack.TeamURLs)) {
			parts = append(parts, team, slack.TeamURLs[team])
		}
	}
	for _, hook := range cfg.Notify.Webhooks {
		parts = append(parts, hook.URL)
		if !hook.HasDefaultEvents() { // so that servers from before the key agree with those after
			for _, event := range hook.Events {
				parts = append(parts, string(event))
			}
		}
	}
	if age := cfg.Retention.Content; age != 0 { // or a replica with a shorter one would erase by it
		parts = append(parts, "retention", age.String())
	}
	if checkpoints := cfg.Notify.Checkpoints; !checkpoints.IsDefault() { // as with the events
		parts = append(append(parts, "checkpoints", checkpoints.Period().String()), checkpoints.To...)
	}
	return approval.Hash(parts...)
}
