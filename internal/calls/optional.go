package calls

import (
	"fmt"
	"reflect"

	"github.com/ofispec/ofispec/ofi"
)

// With calls do on an optional interface of ep, or refuses if ep lacks it.
func With[T any](ep ofi.Endpoint, do func(T) error) error {
	if offered, ok := ofi.As[T](ep); ok {
		return do(offered)
	}
	return fmt.Errorf("the endpoint is no %v: %w", reflect.TypeFor[T](), ofi.ErrUnsupported)
}
