package app

func (a *App) adminRoutes(r routes) {}
