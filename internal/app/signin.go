package app

func (a *App) signinRoutes(r routes) {}
