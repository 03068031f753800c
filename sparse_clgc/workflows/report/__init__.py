"""One page of HTML that shows a fit's result to a person."""
