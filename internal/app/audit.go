package app

func (a *App) auditRoutes(r routes) {}
