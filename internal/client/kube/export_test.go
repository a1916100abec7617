package kube

var NewWithTimeout = newClient

const RequestTimeout, TimeToNoticeALostConnection = requestTimeout, pingAfter + pingTimeout
