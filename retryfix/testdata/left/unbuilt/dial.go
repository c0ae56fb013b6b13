//go:build !plan9

package unbuilt

func dial() error { return nil }
