package retry

// Idle reports whether p holds no key.
func (p *Pacers) Idle() bool { return p.group.Idle() }
