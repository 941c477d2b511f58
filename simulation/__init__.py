"""Simulated crops, trees and scanners, for samples, training and tests."""
