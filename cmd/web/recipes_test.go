package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/pagetest"
)

func TestRecipesPassAStrictCheck(t *testing.T) {
	for _, name := range []string{
		"STRIPE_KEY", "SHOPIFY_STORE", "SHOPIFY_CLIENT_ID", "SHOPIFY_SECRET",
		"ZENDESK_SUBDOMAIN", "ZENDESK_EMAIL", "ZENDESK_TOKEN", "PAYPAL_CLIENT_ID", "PAYPAL_SECRET",
	} {
		t.Setenv(name, "sample")
	}
	for _, name := range []string{"stripe-refund", "shopify-refund", "zendesk-ticket", "paypal-refund"} {
		got := typed(t, "", "check", "--strict", "--config", filepath.Join("..", "..", "examples", "config", name+".yaml"))
		assert.Zero(t, got.status, "%s: %s%s", name, got.stdout, got.stderr)
	}
}

func TestSignOnRecipesPassAStrictCheck(t *testing.T) {
	for _, name := range []string{"ENTRA_TENANT_ID", "OKTA_DOMAIN", "KEYCLOAK_HOST", "OIDC_CLIENT_ID", "OIDC_SECRET"} {
		t.Setenv(name, "sample")
	}
	const rest = `
tools: {refund: {parameters: {type: object}, external: true}}
agents: {billing: {tools: [refund]}}
roles: {manager: {use: [billing], approve: [{tools: [refund]}]}, auditor: {audit: true}}
`
	recipes := pagetest.SignOnRecipes(t, "../../docs/sso.md")
	require.Len(t, recipes, 4)
	for name, recipe := range recipes {
		file := filepath.Join(t.TempDir(), "countersign.yaml")
		require.NoError(t, os.WriteFile(file, []byte(rest+recipe), 0o600))
		got := typed(t, "", "check", "--strict", "--config", file)
		assert.Zero(t, got.status, "%s: %s%s", name, got.stdout, got.stderr)
	}
}
