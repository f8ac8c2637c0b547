// Package userspec checks a user's TLA+ module with TLC, with ours on the path,
// and tells a counterexample as a story.
//
//	s, err := userspec.Load("Request.tla", "")
//	err = s.Set("Profile=libfabric")
//	report, err := s.Check(ctx, tool, 1, nil)
//	report.Write(os.Stdout)
//
// TLC runs on copies in a scratch directory, so nothing is written beside the module.
package userspec
