package ownprovider

import (
	"testing"

	"github.com/ofispec/ofispec/proptest"
)

func TestContract(t *testing.T) {
	proptest.Run(t, new(Provider), proptest.Runs(40))
}
