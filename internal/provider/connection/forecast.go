package connection

import "terraform-provider-pve/internal/cluster/forecast"

// Forecast returns what this run's plans have in common.
func (s *Set) Forecast() *forecast.Forecast {
	if s == nil {
		return forecast.New(s)
	}
	s.forecastOnce.Do(func() { s.forecast = forecast.New(s) })
	return s.forecast
}
