package api

// Routes returns the query parameters, besides wait, of each "METHOD /path" that needs a token.
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, rt := range (api{}).routes() {
		routes[rt.method+" "+rt.path] = rt.query
	}
	return routes
}

// LongWait is how long a request waits before its token is checked again.
const LongWait = longWait
