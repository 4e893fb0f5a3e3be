package shebang

import (
	"strings"
	"testing"
)

func TestFault(t *testing.T) {
	exists := func(path string) bool { return path == "/bin/sh" || path == "/usr/bin/env" }
	onPath := func(name string) bool { return name == "sh" }
	for head, want := range map[Head]string{
		"":                          "",
		"#!\n":                      "",
		"echo hello\r\n":            "",
		"#! /bin/sh -e\n":           "",
		"#!/usr/bin/env sh\n":       "",
		"#!/bin/sh\r\ntrue\r\n":     "ends in CRLF",
		"#!/no/python -u\n":         "interpreter /no/python,",
		"#!/usr/bin/env nopython\n": "interpreter nopython,",
		"#!/no/env sh\n":            "interpreter /no/env,",
	} {
		if got := head.Fault(exists, onPath); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q has the fault %q, want %q", head, got, want)
		}
	}
}
