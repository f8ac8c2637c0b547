package validate

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
)

// region is a region's name, in its domain.
type region struct {
	domain calls.Name
	name   string
}

func (v *validator) regionOf(c *call) region {
	if c.Object != calls.Nobody {
		return region{c.Object, c.OneSided.Region}
	}
	return region{v.lives[c.Endpoint].domain, c.OneSided.Region}
}

func (v *validator) noteRegister(c *call) error {
	r := v.regionOf(c)
	if earlier, ok := v.regions[r]; ok {
		return fmt.Errorf("region %s was already registered, on %v; give each a name of its own", calls.Quote(r.name), earlier)
	}
	v.regions[r] = c.at
	return nil
}

func (v *validator) checkRegion(c *call) error {
	if c.OneSided == nil || c.OneSided.Region == "" || c.Op == calls.Register {
		return nil
	}
	r := v.regionOf(c)
	switch registered := v.regions[r]; {
	case !registered.happened():
		return fmt.Errorf("region %s is never registered at %s", calls.Quote(r.name), v.quote(r.domain))
	case !c.at.mayFollow(registered):
		return fmt.Errorf("this %s is over before region %s is registered, on %v", c.Op, calls.Quote(r.name), registered)
	}
	return nil
}
