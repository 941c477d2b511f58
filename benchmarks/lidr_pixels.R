# Count, mean and 95th percentile of Z in each pixel:  Rscript lidr_pixels.R CLOUD.laz METRES
# Prints the seconds spent reading and measuring.
suppressMessages(library(lidR))
given <- commandArgs(trailingOnly = TRUE)
set_lidr_threads(2)
seconds <- system.time({
  points <- readLAS(given[1], select = "xyz")
  map <- pixel_metrics(points, ~list(length(Z), mean(Z), quantile(Z, 0.95)), res = as.numeric(given[2]))
})[["elapsed"]]
cat("\n", seconds, "\n", sep = "")
