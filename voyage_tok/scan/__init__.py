"""From texts to a report: the plan, the workers, pricing, the manifest and samples."""
