from django import template

from webapp.queries.gaming import gaming_in

register = template.Library()
register.filter(gaming_in)
