package sim

func (p *Provider) Overlooked() error { return p.inner.Overlooked() }
func (p *Provider) Rest() error       { return p.inner.Rest() }
func (p *Provider) Idle() error       { return p.inner.Idle() }
