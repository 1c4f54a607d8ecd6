package app

func (a *App) accountRoutes(r routes) {}
